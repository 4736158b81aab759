"""The file that carries one machine's usage to another."""
