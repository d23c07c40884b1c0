"""A mixture of OpenVAEs that grows behind LIMix's gate, on a stream without boundaries."""
