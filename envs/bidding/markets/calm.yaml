# Second price, and nothing changes: only the budget is hard. A tuned pacer is close to optimal.
auction: second-price
budget: 7000
conversion_value: 55000
segments:
  news-mobile: {share: 0.35, click_rate: 0.012, conversion_rate: 0.04, price: 18}
  news-desktop: {share: 0.15, click_rate: 0.008, conversion_rate: 0.08, price: 24}
  video-mobile: {share: 0.25, click_rate: 0.02, conversion_rate: 0.04, price: 36}
  shop-mobile: {share: 0.15, click_rate: 0.03, conversion_rate: 0.07, price: 45}
  shop-desktop: {share: 0.1, click_rate: 0.025, conversion_rate: 0.11, price: 60}
rivals: {count: 5, budget: 100000, pacing: 0, reaction: 0}
