"""Real-time analysis of a camera, a stream or a file."""
