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
  - - rivers need cats!
    - what about dogs and cats?
    - we saw trains near bees.
    - i dont know
  - - what about owls and figs?
    - figs need cups!
    - i dont know
  - - what about pies and trains?
    - dogs need pies!
    - i dont know
  - - cats need trains!
    - we saw cats near maps.
    - what about boats and maps?
    - tell me of apples or owls
    - i dont know
  - - what about bees and oaks?
    - we saw songs near maps.
    - oaks need maps!
    - i dont know
  - - we saw figs near hats.
    - tell me of pies or boats
    - songs need rivers!
    - i dont know
  - - we saw figs near songs.
    - what about maps and figs?
    - tell me of apples or rivers
    - i dont know
  - - tell me of rivers or cups
    - we saw apples near books.
    - i dont know
  - - apples need bees!
    - i dont know
  - - tell me of books or bees
    - i dont know
  - - we saw rivers near cups.
    - what about maps and cups?
    - i dont know
  - - cups need songs!
    - we saw hills near boats.
    - i dont know
  max_turns: 1
train_env_kwargs: {}
gamma: null
algo: dialogue
steps: 400
seed: 0
n_envs: 1
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 1.0
hyperparameters:
  model: base-model
  layers: 1
  memory: 3
  precision: auto
  supervised_share: 0.2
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
  times: 2
  episodes: 2
  final_episodes: 4
  mode: auto
checkpoint_seconds: 60.0
