"""Detectors, and what trains them: anchors, augmentation, mixForm and the averaging of shared stages."""
