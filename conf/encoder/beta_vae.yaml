_target_: rulesplit.experiments.paper.dsprites.frozen_vae
path: ${data.vae}
