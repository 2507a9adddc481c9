"""Many runs on many cores or machines."""
