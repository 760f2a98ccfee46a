"""The WeCom smart robot. Nothing is imported here, so that `drawing` can be used without the rest."""
