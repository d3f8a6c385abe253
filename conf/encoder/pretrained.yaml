_target_: rulesplit.encoders.pretrained.Pretrained
name: null  # any timm or Hugging Face model, or a folder; null is resnet18 or all-MiniLM-L6-v2
revision: null
size: null  # [height, width]; null follows the images
prefix: null  # before each text; null is what the model was trained with
batch_size: 32
cache: null  # null is $RULESPLIT_CACHE, or the user's cache folder
