"""What tests/services is made of."""
