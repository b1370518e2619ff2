title: spacy_gptre
description: Train and score relation extractors. See docs/training.md.

vars:
  # The folder of raw corpora.
  data: assets
  # A hub name or a folder. "null" leaves the choice to each config.
  backbone: "null"
  gpu_id: -1
  seed: 0

directories: [corpus, training, metrics]

assets:
  - dest: "${vars.data}/conll04/conll04_train.json"
    url: "https://raw.githubusercontent.com/YoumiMa/TablERT/4eab904878edd5a12dd9dbac021b1f958461dfe2/data/datasets/conll04/conll04_train.json"
    checksum: "131743b131daa6d558c4b6005adcd1ba"
  - dest: "${vars.data}/conll04/conll04_dev.json"
    url: "https://raw.githubusercontent.com/YoumiMa/TablERT/4eab904878edd5a12dd9dbac021b1f958461dfe2/data/datasets/conll04/conll04_dev.json"
    checksum: "56272cbdf45a49eb54e237c0641ba84f"
  - dest: "${vars.data}/conll04/conll04_test.json"
    url: "https://raw.githubusercontent.com/YoumiMa/TablERT/4eab904878edd5a12dd9dbac021b1f958461dfe2/data/datasets/conll04/conll04_test.json"
    checksum: "7bbe3590eaf09372842f249b8b7c5990"
  - dest: "${vars.data}/fewrel/train_wiki.json"
    url: "https://raw.githubusercontent.com/thunlp/FewRel/278a2315d2138810a379cd8d5718914dc56e2582/data/train_wiki.json"
    checksum: "5e663e9c3f1bfbdb2de72696e9504fd7"
  - dest: "${vars.data}/fewrel/val_wiki.json"
    url: "https://raw.githubusercontent.com/thunlp/FewRel/278a2315d2138810a379cd8d5718914dc56e2582/data/val_wiki.json"
    checksum: "3f25573428c0332cb64b367a275ab0c7"
  - dest: "${vars.data}/redocred/dev_revised.json"
    url: "https://raw.githubusercontent.com/tonytan48/Re-DocRED/ccfb54f5ddf5836027c87badda10f6dfc56efaac/data/dev_revised.json"
    checksum: "99f5fda2cd7c32fcd974a623fe3b9bcb"
  - dest: "${vars.data}/redocred/test_revised.json"
    url: "https://raw.githubusercontent.com/tonytan48/Re-DocRED/ccfb54f5ddf5836027c87badda10f6dfc56efaac/data/test_revised.json"
    checksum: "0e4f0c35e8c62aed53a4c3a897fe7b48"
  - dest: "${vars.data}/redocred/train_annotated.json.gz"
    url: "https://raw.githubusercontent.com/SpikeStriker/732A81_text_mining_research_project/749e2b5ed8d7b7b36b35d08aa2eb61028094ac35/train_annotated.json.gz"
    checksum: "a3843ac870d79c96676f4500ea181ae3"

workflows:
  demo: [convert-demo, fit-demo, score-demo]
  train-conll04: [convert-conll04, fit-conll04, score-conll04]
  train-starter: [convert-starter, fit-starter, score-starter]

commands:
  - name: convert-demo
    help: Convert the bundled sentences about research ships.
    script:
      - python -m spacy_gptre convert assets/demo/train.jsonl corpus/demo/train.spacy
      - python -m spacy_gptre convert assets/demo/dev.jsonl corpus/demo/dev.spacy
      - python -m spacy_gptre convert assets/demo/test.jsonl corpus/demo/test.spacy

  - name: fit-demo
    help: Teach the starter four new relations.
    script:
      - >-
        python -m spacy train configs/joint.cfg --output training/demo
        --paths.train corpus/demo/train.spacy --paths.dev corpus/demo/dev.spacy
        --components.gpt_joint_re.backbone "${vars.backbone}"
        --system.seed "${vars.seed}" --gpu-id "${vars.gpu_id}"
        --training.batcher.size 150 --training.max_steps 80 --training.eval_frequency 40

  - name: score-demo
    help: Score the demo model, and show its triples for a new text.
    script:
      - >-
        python -m spacy_gptre evaluate training/demo/model-best corpus/demo/test.spacy
        --output metrics/demo.json --gpu-id "${vars.gpu_id}"
      - >-
        python -m spacy_gptre extract assets/demo/voyage.txt --model training/demo/model-best
        --gpu-id "${vars.gpu_id}"

  - name: convert-conll04
    help: Fetch, verify and convert CoNLL04.
    script:
      - python -m scripts.fetch "${vars.data}" conll04
      - python -m spacy_gptre convert "${vars.data}/conll04/conll04_train.json" corpus/conll04/train.spacy
      - python -m spacy_gptre convert "${vars.data}/conll04/conll04_dev.json" corpus/conll04/dev.spacy
      - python -m spacy_gptre convert "${vars.data}/conll04/conll04_test.json" corpus/conll04/test.spacy
      - >-
        python -m spacy_gptre convert "${vars.data}/conll04/conll04_train.json"
        "${vars.data}/conll04/conll04_dev.json" corpus/conll04/train-and-dev.spacy

  - name: fit-conll04
    help: Train on train plus dev, with settings that were chosen on dev.
    script:
      - >-
        python -m spacy train configs/conll04.cfg --output training/conll04
        --paths.train corpus/conll04/train-and-dev.spacy --paths.dev corpus/conll04/dev.spacy
        --components.gpt_joint_re.backbone "${vars.backbone}"
        --system.seed "${vars.seed}" --gpu-id "${vars.gpu_id}"

  - name: score-conll04
    help: Score on the test set.
    script:
      - >-
        python -m spacy_gptre evaluate training/conll04/model-best corpus/conll04/test.spacy
        --gold-tokens --output metrics/conll04.json --gpu-id "${vars.gpu_id}"

  - name: convert-starter
    help: Fetch and verify FewRel and DocRED, and mix them with the model-labelled sentences.
    script:
      - python -m scripts.fetch "${vars.data}" fewrel redocred
      - python -m scripts.starter.corpus "${vars.data}" corpus/starter

  - name: fit-starter
    help: Train an adapter, choose its threshold, and write it as the package ships it.
    script:
      - >-
        python -m spacy train configs/starter.cfg --output training/starter
        --paths.train corpus/starter/train.spacy --paths.dev corpus/starter/dev.spacy
        --components.gpt_joint_re.backbone "${vars.backbone}"
        --system.seed "${vars.seed}" --gpu-id "${vars.gpu_id}"
      - >-
        python -m scripts.starter.export training/starter/model-last "${vars.data}"
        training/starter/adapter --gpu-id "${vars.gpu_id}"

  - name: score-starter
    help: Score the adapter on the test data.
    script:
      - >-
        python -m scripts.starter.score training/starter/adapter "${vars.data}"
        metrics/starter.json --gpu-id "${vars.gpu_id}"
