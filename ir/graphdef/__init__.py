"""This package reads TensorFlow's GraphDef, in text and in binary, and the SavedModel around it."""
