"""The VectorNav VN-100 attitude sensor."""
