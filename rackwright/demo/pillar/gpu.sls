power_limit_watts: {{ 700 if 'CUSTOM_NVIDIA_2330' in grains.rackwright.traits else 72 }}
