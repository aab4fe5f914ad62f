"""The public classes, and the service through which the JS API reaches the compiler."""
