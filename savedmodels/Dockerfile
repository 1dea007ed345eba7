# TF Serving with the models of production/ inside it:
#   docker build -t my-models savedmodels
# The tag is that of tfmodels/serving/tf_serving.py. Later ones probably cannot normalise text: see docs/serving.md.
FROM tensorflow/serving:2.19.1

COPY *.config *.sh /config/
COPY production/ /models/

USER 65534:65534
EXPOSE 8500 8501
ENTRYPOINT ["bash", "/config/start.sh"]
