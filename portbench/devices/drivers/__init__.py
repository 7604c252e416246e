"""What a device needs from the system: drivers, compilers and their switches."""
