"""A bank's export: bookings and the tables around them, read into payments and cases."""
