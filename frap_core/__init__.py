"""FRAP and latent nursing, free of any host. Everything runs on the device of its tensors."""
