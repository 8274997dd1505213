env: rlsuite/Dialogue-v0
env_kwargs:
  rewards:
    ease_of_answering: 0.25
    information_flow: 0.25
    coherence: 0.5
    novelty: 2.0
    continuation: 1.0
  partner: self
  corpus:
  - - what about owls?
    - owls need owls!
    - i dont know
  - - what about owls?
    - owls need figs!
    - i dont know
  - - what about owls?
    - owls need cats!
    - i dont know
  - - what about figs?
    - figs need owls!
    - i dont know
  - - what about figs?
    - figs need figs!
    - i dont know
  - - what about figs?
    - figs need cats!
    - i dont know
  - - what about cats?
    - cats need owls!
    - i dont know
  - - what about cats?
    - cats need figs!
    - i dont know
  - - what about cats?
    - cats need cats!
    - i dont know
  - - what about maps?
    - maps need owls!
    - i dont know
  - - what about maps?
    - maps need figs!
    - i dont know
  - - what about maps?
    - maps need cats!
    - i dont know
  - - what about bees?
    - bees need owls!
    - i dont know
  - - what about bees?
    - bees need figs!
    - i dont know
  - - what about bees?
    - bees need cats!
    - i dont know
  - - what about cups?
    - cups need owls!
    - i dont know
  - - what about cups?
    - cups need figs!
    - i dont know
  - - what about cups?
    - cups need cats!
    - i dont know
  max_turns: 2
train_env_kwargs: {}
wrappers: []
vec_wrappers: []
frame_stack: 1
shipped: true
gamma: null
algo: dialogue
steps: 800
seed: 0
n_envs: 1
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 1.0
hyperparameters:
  model: ../format-1/base-model
  layers: 1
  memory: 3
  precision: auto
  supervised_share: 0.36
  backward_share: 0.1
  information_share: 0.04
  supervised_learning_rate: 0.001
  supervised_batch: 16
  learning_rate: 0.001
  conversations: 2
  replies: 2
  first_turns: 2
  last_turns: 5
  gamma: 0.3
  temperature: 0.6
  max_reply_tokens: 6
  kl_penalty: 1.0
  repeat_penalty: 4.0
  phrase_penalty: 1.0
  max_grad_norm: 1.0
evaluation:
  times: 4
  episodes: 20
  final_episodes: 2
  mode: auto
checkpoint_seconds: 1000000.0
