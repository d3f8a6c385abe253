"""Problems with known rules, and the LightningDataModules that feed the ensemble."""
