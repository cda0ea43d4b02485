"""Kernel command lines and mitigation flags. Pure: nothing here touches a machine."""
