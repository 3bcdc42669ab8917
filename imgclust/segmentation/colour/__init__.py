"""From pixels to a learned colour: the working scale, the network's inputs, and the network."""
