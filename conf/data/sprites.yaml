_target_: rulesplit.data.images.sprite_images
source: rendered  # or download, or the path of the official .npz
cache: ${oc.env:RULESPLIT_CACHE,null}  # null is the user's cache folder
url: null  # a mirror, for source=download
sha256: null
seed: ${seed}
