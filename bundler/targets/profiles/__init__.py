"""Device profiles, one TOML file a vendor."""
