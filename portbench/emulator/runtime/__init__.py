"""What a compiled shader calls: the scheduler, checked memory, arithmetic and subgroup operations.

These modules are written in a small part of Python, and never run as Python: `translation` turns
them into WebAssembly, and `subset` says what they may use.
"""
