"""What a table's column holds, and in which notation.

What a file leaves open, such as its decimal mark, is settled here or refused.
"""
