"""The cases of the tf and tf_executor dialects, which TensorFlow runs."""
