"""The process behind the plugin."""
