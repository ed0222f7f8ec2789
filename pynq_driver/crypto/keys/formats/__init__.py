"""Keys, points and signatures as bytes. Read leniently, written strictly."""
