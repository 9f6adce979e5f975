"""What right means in each field."""
