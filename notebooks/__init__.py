"""The notebooks. Installed as `pynq_driver.notebooks`, where `pynq get-notebooks` finds them."""
