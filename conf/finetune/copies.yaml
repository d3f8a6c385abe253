# A copy of the pretrained model for each member.
defaults:
  - trunk

copies: true
