"""What a head is fitted on: the training images and their copies, as features."""
