"""Hugging Face causal language models, run on many short conversations at once.

Sequences are merged into a prefix tree and packed with no padding, so that each distinct token is
computed once: a system prompt for the whole batch, and a prompt for all of its replies.
"""
