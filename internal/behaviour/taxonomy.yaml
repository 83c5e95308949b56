# The ten labels, most specific first: that order breaks ties. The paper gives the
# groups, and of the order only that Backdoor beats Trojan and Downloader beats Dropper.
- name: Ransomware
  group: ransomware
  meaning: encrypts or locks data to extort payment
  synonyms: [ransom, crypto ransomware, cryptolocker, filecoder, locker]
- name: Bot
  group: trojan-like
  meaning: takes orders as one of many machines in a botnet
  synonyms: [botnet, botnet client, bot client, ddos bot, irc bot]
- name: Spyware
  group: trojan-like
  meaning: secretly gathers keystrokes, passwords or other data
  synonyms: [infostealer, info stealer, information stealer, stealer, password stealer, keylogger, spy, trojan spy]
- name: Backdoor
  group: trojan-like
  meaning: gives an intruder lasting remote control
  synonyms: [back door, rat, remote access trojan, remote access tool, remote administration tool, backdoor trojan, trojan backdoor]
- name: Worm
  group: self-replicating
  meaning: copies itself to other machines or drives unaided
  synonyms: [network worm, email worm]
- name: Virus
  group: self-replicating
  meaning: spreads by adding its code to other programs
  synonyms: [file infector, infector]
- name: Downloader
  group: installer
  meaning: fetches a payload from the network and runs it
  synonyms: [trojan downloader, downloader trojan, tdownloader]
- name: Dropper
  group: installer
  meaning: installs a payload that it carries inside itself
  synonyms: [trojan dropper, dropper trojan, tdropper]
- name: Packed
  group: obfuscated
  meaning: shows only a packer or obfuscation
  synonyms: [packer, obfuscated, obfuscator, crypter]
- name: Trojan
  group: trojan-like
  meaning: is harmful, does not spread, and fits nothing above
  synonyms: [trojan horse]
