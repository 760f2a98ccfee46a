"""Feishu and Lark. Nothing is imported here, so that `cards` can be used without the rest."""
