"""Exact gradients through a UNet that was loaded for inference."""
