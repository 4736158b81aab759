"""Model calls, recorded before they are sent."""
