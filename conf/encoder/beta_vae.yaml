_target_: rulesplit.paper.dsprites.frozen_vae
path: ${data.vae}
