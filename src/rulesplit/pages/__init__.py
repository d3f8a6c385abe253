"""What the reports of `find` and `train` share: HTML templates and the layout of figures."""
