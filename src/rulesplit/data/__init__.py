"""Known rules, sprites and digits, and the LightningDataModules that serve them."""

from rulesplit.data.sprites import render_sprites

__all__ = ["render_sprites"]
