"""Finds devices and drives them. The parent process never loads a driver."""
