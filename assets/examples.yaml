supplies:
  description: one company delivers goods to another
  examples:
    - <head>Bosch</head> delivers brakes to <tail>Audi</tail>.
    - <tail>Apple</tail> buys its displays from <head>Samsung</head>.
    - <head>Michelin</head> is the main tyre supplier of <tail>Renault</tail>.
  negative:
    - <head>Bosch</head> sued <tail>Audi</tail>.
fined:
  - <head>Ofcom</head> fined <tail>Vodafone</tail> over billing errors.
  - <tail>Google</tail> must pay a penalty to the <head>European Commission</head>.
