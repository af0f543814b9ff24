"""The log in files: whatever kubectl prints, and exports."""
