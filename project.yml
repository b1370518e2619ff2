title: spacy_gptre
description: Train and score relation extractors. See docs/training.md.

vars:
  # The folder of raw corpora.
  data: assets
  # A hub name or a folder. "null" leaves the choice to each config.
  backbone: "null"
  # The backbone of the workflows that follow the thesis.
  gpt: openai-community/openai-gpt
  # A schedule for FewRel that suits a CPU. The thesis's three passes are 4500, 32 and 0.5.
  fewrel_steps: 300
  fewrel_batch: 16
  fewrel_lm_weight: 0
  # The backbone of train-fewshot, train-cdr and train-gda.
  encoder: google-bert/bert-base-uncased
  # German text, as a file or folder. "null" takes the corpora in `data`, or else a few bundled pages.
  german_text: "null"
  lm_config: configs/lm-small.cfg
  lm_pieces: 4000
  gpu_id: -1
  seed: 0
  # The pipeline that `package` packs, and its name after the language code.
  model: training/demo/model-best
  name: relations
  version: 0.1.0

directories: [corpus, training, metrics, packages]

assets:
  - dest: "${vars.data}/cdr/CDR_TrainingSet.PubTator.txt"
    url: "https://raw.githubusercontent.com/cambridgeltl/bmip-2018/0b66ee9245653b622cb6c36ba13d018b21b5b80e/BC5-CDR/original-data/CDR_TrainingSet.PubTator.txt"
    checksum: "45bb1f679d5b1a055eae3d4a9f67ac74"
  - dest: "${vars.data}/cdr/CDR_DevelopmentSet.PubTator.txt"
    url: "https://raw.githubusercontent.com/cambridgeltl/bmip-2018/0b66ee9245653b622cb6c36ba13d018b21b5b80e/BC5-CDR/original-data/CDR_DevelopmentSet.PubTator.txt"
    checksum: "2dfda7a1dc66a5599417a9db2417084b"
  - dest: "${vars.data}/cdr/CDR_TestSet.PubTator.txt"
    url: "https://raw.githubusercontent.com/cambridgeltl/bmip-2018/0b66ee9245653b622cb6c36ba13d018b21b5b80e/BC5-CDR/original-data/CDR_TestSet.PubTator.txt"
    checksum: "96b142b3cc1774d7437c285a88b9694c"
  - dest: "${vars.data}/conll04/conll04_train.json"
    url: "https://raw.githubusercontent.com/YoumiMa/TablERT/4eab904878edd5a12dd9dbac021b1f958461dfe2/data/datasets/conll04/conll04_train.json"
    checksum: "131743b131daa6d558c4b6005adcd1ba"
  - dest: "${vars.data}/conll04/conll04_dev.json"
    url: "https://raw.githubusercontent.com/YoumiMa/TablERT/4eab904878edd5a12dd9dbac021b1f958461dfe2/data/datasets/conll04/conll04_dev.json"
    checksum: "56272cbdf45a49eb54e237c0641ba84f"
  - dest: "${vars.data}/conll04/conll04_test.json"
    url: "https://raw.githubusercontent.com/YoumiMa/TablERT/4eab904878edd5a12dd9dbac021b1f958461dfe2/data/datasets/conll04/conll04_test.json"
    checksum: "7bbe3590eaf09372842f249b8b7c5990"
  - dest: "${vars.data}/de_fewrelde/fewrelde.json"
    url: "https://raw.githubusercontent.com/acidAnn/fewrelde/0e9779d971b6788102a5f5f2e067288bde792ce8/fewrelde.json"
    checksum: "8f0077f52597f51ed6e632072305659b"
  - dest: "${vars.data}/fewrel/train_wiki.json"
    url: "https://raw.githubusercontent.com/thunlp/FewRel/278a2315d2138810a379cd8d5718914dc56e2582/data/train_wiki.json"
    checksum: "5e663e9c3f1bfbdb2de72696e9504fd7"
  - dest: "${vars.data}/fewrel/val_wiki.json"
    url: "https://raw.githubusercontent.com/thunlp/FewRel/278a2315d2138810a379cd8d5718914dc56e2582/data/val_wiki.json"
    checksum: "3f25573428c0332cb64b367a275ab0c7"
  - dest: "${vars.data}/fewrel/val_semeval.json"
    url: "https://raw.githubusercontent.com/thunlp/FewRel/278a2315d2138810a379cd8d5718914dc56e2582/data/val_semeval.json"
    checksum: "25bf6df644c993a9b410dcde70a1b75b"
  - dest: "${vars.data}/fewrel/pid2name.json"
    url: "https://raw.githubusercontent.com/thunlp/FewRel/278a2315d2138810a379cd8d5718914dc56e2582/data/pid2name.json"
    checksum: "0fe4c5a197c83668d1c7ef255cba5474"
  - dest: "${vars.data}/redocred/dev_revised.json"
    url: "https://raw.githubusercontent.com/tonytan48/Re-DocRED/ccfb54f5ddf5836027c87badda10f6dfc56efaac/data/dev_revised.json"
    checksum: "99f5fda2cd7c32fcd974a623fe3b9bcb"
  - dest: "${vars.data}/redocred/rel_info.json"
    url: "https://raw.githubusercontent.com/bigai-nlco/DocGNRE/3ada410d04874999691b0617963d2fe5067885b4/resource/meta/rel_info.json"
    checksum: "e086ba9cd214bbdde13533916072abdb"
  - dest: "${vars.data}/redocred/test_revised.json"
    url: "https://raw.githubusercontent.com/tonytan48/Re-DocRED/ccfb54f5ddf5836027c87badda10f6dfc56efaac/data/test_revised.json"
    checksum: "0e4f0c35e8c62aed53a4c3a897fe7b48"
  - dest: "${vars.data}/redocred/train_annotated.json.gz"
    url: "https://raw.githubusercontent.com/SpikeStriker/732A81_text_mining_research_project/749e2b5ed8d7b7b36b35d08aa2eb61028094ac35/train_annotated.json.gz"
    checksum: "a3843ac870d79c96676f4500ea181ae3"
  - dest: "${vars.data}/scierc/scierc_test.json"
    url: "https://raw.githubusercontent.com/YoumiMa/TablERT/4eab904878edd5a12dd9dbac021b1f958461dfe2/data/datasets/scierc/scierc_test.json"
    checksum: "b343388cf8a4d336f5097e5405619dd3"
  - dest: "${vars.data}/semeval2010_task8/TRAIN_FILE.TXT"
    url: "https://raw.githubusercontent.com/sahitya0000/Relation-Classification/8eebbf2727013aaaa5ecd18b1f4732bd848e1e1c/corpus/SemEval2010_task8_training/TRAIN_FILE.TXT"
    checksum: "00313246d2c0987371ec18478a69ebdc"
  - dest: "${vars.data}/semeval2010_task8/TEST_FILE_FULL.TXT"
    url: "https://raw.githubusercontent.com/sahitya0000/Relation-Classification/8eebbf2727013aaaa5ecd18b1f4732bd848e1e1c/corpus/SemEval2010_task8_testing_keys/TEST_FILE_FULL.TXT"
    checksum: "992ced37aa4d4da04eba94ad29639b18"

workflows:
  demo: [convert-demo, fit-demo, score-demo]
  train-conll04: [convert-conll04, fit-conll04, score-conll04]
  train-starter: [convert-starter, fit-starter, score-starter]
  train-semeval: [convert-semeval, fit-semeval, score-semeval]
  compare-markings: [convert-semeval, fit-markings]
  train-fewrel: [convert-fewrel, fit-fewrel, score-fewrel]
  train-joint-semeval: [convert-joint-semeval, fit-joint-semeval, score-joint-semeval]
  train-joint-fewrel: [convert-fewrel, fit-joint-fewrel, score-joint-fewrel]
  train-fewshot: [convert-fewshot, fit-fewshot, score-fewshot]
  train-docred: [convert-docred, fit-docred, score-docred]
  train-cdr: [convert-cdr, fit-cdr, score-cdr]
  train-gda: [convert-gda, fit-gda, score-gda]
  pretrain-german: [encode-german, fit-german-lm, score-german-lm]
  train-german: [convert-german, fit-german]
  package: [build-wheel]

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

  - name: convert-semeval
    help: Fetch, verify and split SemEval-2010 Task 8.
    script:
      - python -m scripts.fetch "${vars.data}" semeval2010_task8
      - python -m scripts.splits semeval "${vars.data}" corpus/semeval

  - name: fit-semeval
    help: Train the thesis's classifier, with entity indicators.
    script:
      - >-
        python -m spacy train configs/thesis-relcls.cfg --output training/semeval
        --paths.train corpus/semeval/train-and-dev.spacy --paths.dev corpus/semeval/dev.spacy
        --components.gpt_relcls.backbone "${vars.gpt}"
        --system.seed "${vars.seed}" --gpu-id "${vars.gpu_id}"

  - name: score-semeval
    help: Score on the test set.
    script:
      - >-
        python -m spacy_gptre evaluate training/semeval/model-last corpus/semeval/test.spacy
        --gold-entities --train corpus/semeval/train-and-dev.spacy --gpu-id "${vars.gpu_id}"
        --output metrics/semeval.json --report metrics/semeval.html

  - name: fit-markings
    help: Train and score each of the thesis's markings and ablations, on a short schedule.
    script:
      - >-
        python -m scripts.markings corpus/semeval/train-and-dev.spacy corpus/semeval/test.spacy
        metrics/markings.json "${vars.gpt}" --gpu-id "${vars.gpu_id}"

  - name: convert-fewrel
    help: Fetch and verify FewRel, and split each of its 80 relations.
    script:
      - python -m scripts.fetch "${vars.data}" fewrel
      - python -m scripts.splits fewrel "${vars.data}" corpus/fewrel

  - name: fit-fewrel
    help: Train GPT with entity indicators. Every pair has a relation, so the threshold is low.
    script:
      - >-
        python -m spacy train configs/thesis-relcls.cfg --output training/fewrel
        --paths.train corpus/fewrel/train-and-dev.spacy --paths.dev corpus/fewrel/dev.spacy
        --components.gpt_relcls.backbone "${vars.gpt}"
        --training.max_steps "${vars.fewrel_steps}" --training.batcher.size "${vars.fewrel_batch}"
        --components.gpt_relcls.model.lm_weight "${vars.fewrel_lm_weight}"
        --components.gpt_relcls.model.marking indicators_mixed
        --components.gpt_relcls.threshold 0.05 --components.gpt_relcls.top_k 1
        --system.seed "${vars.seed}" --gpu-id "${vars.gpu_id}"

  - name: score-fewrel
    help: Score on the test set.
    script:
      - >-
        python -m spacy_gptre evaluate training/fewrel/model-last corpus/fewrel/test.spacy
        --gold-entities --train corpus/fewrel/train-and-dev.spacy --gpu-id "${vars.gpu_id}"
        --output metrics/fewrel.json --report metrics/fewrel.html

  - name: convert-joint-semeval
    help: Fetch, verify and split SemEval-2010 Task 8, without Other.
    script:
      - python -m scripts.fetch "${vars.data}" semeval2010_task8
      - python -m scripts.splits semeval "${vars.data}" corpus/joint-semeval --no-other

  - name: fit-joint-semeval
    help: Train the thesis's exhaustive search.
    script:
      - >-
        python -m spacy train configs/thesis-joint.cfg --output training/joint-semeval
        --paths.train corpus/joint-semeval/train-and-dev.spacy --paths.dev corpus/joint-semeval/dev.spacy
        --components.gpt_joint_re.backbone "${vars.gpt}"
        --system.seed "${vars.seed}" --gpu-id "${vars.gpu_id}"

  - name: score-joint-semeval
    help: Score on the test set.
    script:
      - >-
        python -m spacy_gptre evaluate training/joint-semeval/model-last corpus/joint-semeval/test.spacy
        --gold-tokens --train corpus/joint-semeval/train-and-dev.spacy --gpu-id "${vars.gpu_id}"
        --output metrics/joint-semeval.json --report metrics/joint-semeval.html

  - name: fit-joint-fewrel
    help: Train the thesis's exhaustive search.
    script:
      - >-
        python -m spacy train configs/thesis-joint.cfg --output training/joint-fewrel
        --paths.train corpus/fewrel/train-and-dev.spacy --paths.dev corpus/fewrel/dev.spacy
        --components.gpt_joint_re.backbone "${vars.gpt}"
        --training.max_steps "${vars.fewrel_steps}" --training.batcher.size "${vars.fewrel_batch}"
        --components.gpt_joint_re.model.lm_weight "${vars.fewrel_lm_weight}"
        --system.seed "${vars.seed}" --gpu-id "${vars.gpu_id}"

  - name: score-joint-fewrel
    help: Score on the test set.
    script:
      - >-
        python -m spacy_gptre evaluate training/joint-fewrel/model-last corpus/fewrel/test.spacy
        --gold-tokens --train corpus/fewrel/train-and-dev.spacy --gpu-id "${vars.gpu_id}"
        --output metrics/joint-fewrel.json --report metrics/joint-fewrel.html

  - name: convert-fewshot
    help: Fetch and verify the corpora, and mix those for training without the held-out relations.
    script:
      - python -m scripts.fetch "${vars.data}" fewrel redocred conll04 scierc
      - python -m scripts.fewshot.corpus "${vars.data}" corpus/fewshot

  - name: fit-fewshot
    help: Train the few-shot encoder, calibrate it on dev, and write it as the package ships it.
    script:
      - >-
        python -m spacy train configs/fewshot.cfg --output training/fewshot
        --paths.train corpus/fewshot/train.spacy --paths.dev corpus/fewshot/dev.spacy
        --paths.labels corpus/fewshot/train-labels.jsonl
        --components.gpt_fewshot.backbone "${vars.encoder}"
        --system.seed "${vars.seed}" --gpu-id "${vars.gpu_id}"
      - >-
        python -m scripts.fewshot.export training/fewshot/model-last corpus/fewshot
        training/fewshot/adapter --gpu-id "${vars.gpu_id}"

  - name: score-fewshot
    help: Score the adapter on relations that it has not seen.
    script:
      - >-
        python -m scripts.fewshot.score training/fewshot/adapter "${vars.data}"
        metrics/fewshot.json --gpu-id "${vars.gpu_id}"

  - name: convert-docred
    help: Fetch and verify DocRED and Re-DocRED, and name their labels.
    script:
      - python -m scripts.fetch "${vars.data}" redocred
      - python -m scripts.documents.corpus docred "${vars.data}" corpus/docred

  - name: fit-docred
    help: Train the starter of gpt_doc_re, and write it as the package ships it.
    script:
      - >-
        python -m scripts.documents.fit corpus/docred training/docred
        --backbone "${vars.backbone}" --seed "${vars.seed}" --gpu-id "${vars.gpu_id}"
      - >-
        python -m scripts.documents.export training/docred/model-last "${vars.data}"
        training/docred/adapter

  - name: score-docred
    help: Score on the test set.
    script:
      - >-
        python -m spacy_gptre evaluate training/docred/model-last corpus/docred/test.spacy
        --gold-entities --train corpus/docred/train.spacy --gpu-id "${vars.gpu_id}"
        --output metrics/docred.json --report metrics/docred.html

  - name: convert-cdr
    help: Fetch, verify and convert CDR.
    script:
      - python -m scripts.fetch "${vars.data}" cdr
      - python -m scripts.documents.corpus cdr "${vars.data}" corpus/cdr

  - name: fit-cdr
    help: Train gpt_doc_re as SSAN's paper does, and then further under the default head.
    script:
      - >-
        python -m spacy train configs/ssan.cfg --output training/cdr-ssan
        --paths.train corpus/cdr/train.spacy --paths.dev corpus/cdr/dev.spacy
        --components.gpt_doc_re.backbone "${vars.encoder}"
        --system.seed "${vars.seed}" --gpu-id "${vars.gpu_id}"
      - >-
        python -m spacy train configs/cdr.cfg --output training/cdr
        --paths.train corpus/cdr/train.spacy --paths.dev corpus/cdr/dev.spacy
        --components.gpt_doc_re.weights training/cdr-ssan/model-best
        --system.seed "${vars.seed}" --gpu-id "${vars.gpu_id}"

  - name: score-cdr
    help: Score on the test set.
    script:
      - >-
        python -m spacy_gptre evaluate training/cdr/model-best corpus/cdr/test.spacy
        --gold-entities --train corpus/cdr/train.spacy --gpu-id "${vars.gpu_id}"
        --output metrics/cdr.json --report metrics/cdr.html

  - name: convert-gda
    help: Convert GDA, which you download yourself.
    script:
      - python -m scripts.documents.corpus gda "${vars.data}" corpus/gda

  - name: fit-gda
    help: Train gpt_doc_re.
    script:
      - >-
        python -m spacy train configs/gda.cfg --output training/gda
        --paths.train corpus/gda/train.spacy --paths.dev corpus/gda/dev.spacy
        --components.gpt_doc_re.backbone "${vars.encoder}"
        --system.seed "${vars.seed}" --gpu-id "${vars.gpu_id}"

  - name: score-gda
    help: Score on the test set.
    script:
      - >-
        python -m spacy_gptre evaluate training/gda/model-best corpus/gda/test.spacy
        --gold-entities --train corpus/gda/train.spacy --gpu-id "${vars.gpu_id}"
        --output metrics/gda.json --report metrics/gda.html

  - name: encode-german
    help: Learn a German vocabulary, and encode the text with it.
    script:
      - >-
        python -m scripts.german.text "${vars.data}" corpus/german-lm
        --own "${vars.german_text}" --pieces "${vars.lm_pieces}"

  - name: fit-german-lm
    help: Pretrain a German language model, or resume.
    script:
      - >-
        python -m spacy_gptre pretrain train "${vars.lm_config}" --output training/german-lm
        --paths.vocab corpus/german-lm --paths.stores corpus/german-lm
        --training.seed "${vars.seed}" --system.gpu_id "${vars.gpu_id}"

  - name: score-german-lm
    help: Compare its perplexity with a bigram model's, and let it write.
    script:
      - python -m scripts.german.perplexity training/german-lm metrics/german-lm.json
      - python -m spacy_gptre generate training/german-lm --prompt "Die Stadt" --seed "${vars.seed}"

  - name: convert-german
    help: Fetch and verify FewRelDe, and split five of its relations five times.
    script:
      - python -m scripts.fetch "${vars.data}" de_fewrelde
      - python -m scripts.german.splits "${vars.data}" corpus/german

  - name: fit-german
    help: Train and score gpt_joint_re on each split, from pretrained and from random weights.
    script:
      - >-
        python -m scripts.german.compare corpus/german training/german metrics/german.json
        --backbone "${vars.backbone}" --seed "${vars.seed}" --gpu-id "${vars.gpu_id}"

  - name: build-wheel
    help: Pack a trained pipeline as a wheel.
    script:
      - >-
        python -m spacy package "${vars.model}" packages --name "${vars.name}"
        --version "${vars.version}" --build wheel --force
