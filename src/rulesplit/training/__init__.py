"""The LightningModule, its settings, the loop over restarts, and checkpoints."""
