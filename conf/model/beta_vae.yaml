# The recipe adds the other keys.
latents: 10
gamma: 1.0
capacity: 20.0  # nats
