"""The doors. They translate requests into service calls and decide nothing."""
