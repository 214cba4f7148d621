"""Checks a change that is too large to unroll or to steer, by running both sides as they are on the same inputs."""
