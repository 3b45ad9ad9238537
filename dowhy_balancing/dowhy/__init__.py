"""The adapters that DoWhy loads through entry points. They hold no statistics."""
