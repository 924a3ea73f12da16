apiVersion: v2
name: ringway
description: Consistent hashing as a service
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
