"""Six metrics of two models, without intervals, by Spark's evaluators in local mode."""

import json

from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession
from pyspark.sql.functions import array, col

NAMES = {
    "accuracy": "accuracy",
    "precision": "precisionByLabel",
    "recall": "recallByLabel",
    "f1": "fMeasureByLabel",
    "log_loss": "logLoss",
}
settings = {
    "spark.driver.memory": "4g",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "8",
}
spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
ours = spark.read.parquet("candidate.parts").withColumnRenamed("score", "candidate")
theirs = spark.read.parquet("baseline.parts").select("id", col("score").alias("baseline"))
paired = ours.join(theirs, "id").drop("id").cache()
values = {}
for model in ("candidate", "baseline"):
    rows = paired.select(
        col("label").cast("double"),
        col(model).alias("rawPrediction"),
        (col(model) >= 0.5).cast("double").alias("prediction"),
        array_to_vector(array(1 - col(model), col(model))).alias("probability"),
    )
    values[model] = {
        name: MulticlassClassificationEvaluator(metricName=own, metricLabel=1).evaluate(rows)
        for name, own in NAMES.items()
    }
    values[model]["roc_auc"] = BinaryClassificationEvaluator().evaluate(rows)
print(json.dumps(values))
