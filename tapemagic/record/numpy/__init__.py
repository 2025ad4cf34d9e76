"""Follows values that leave TensorFlow and come back."""
