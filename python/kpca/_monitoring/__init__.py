"""The parts of `KernelPCADetector`."""
