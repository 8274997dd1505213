"""The dialogue agent of Li et al. (2016): a language model trained by REINFORCE in self-play."""
