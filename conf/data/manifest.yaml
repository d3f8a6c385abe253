defaults:
  - table

_target_: rulesplit.data.manifest.ManifestDataModule
target: null  # these are found by their usual names; see docs/pretrained.md
images: null
text: null
numeric: false  # whole numbers are classes, however many
