"""The bundled QEMU guest: building its image and running it."""
