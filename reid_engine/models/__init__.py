"""Models: the architecture spec, the network, checkpoint files, importers, calibration and export."""
